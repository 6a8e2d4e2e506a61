data { int N; vector[N] y; }
parameters { simplex[2] w; ordered[2] mu; vector<lower=0>[2] sigma; }
model {
  vector[N] first = log(w[1] / sigma[1]) - 0.5 * square((y - mu[1]) / sigma[1]);
  vector[N] second = log(w[2] / sigma[2]) - 0.5 * square((y - mu[2]) / sigma[2]);
  w ~ dirichlet([2, 2]');
  mu ~ normal(0, 5);
  sigma ~ gamma(3, 3);
  target += sum(log_sum_exp(first, second));
}
