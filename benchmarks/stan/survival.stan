data { int N; vector[N] x; vector[N] treated; vector[N] end; vector[N] y; }
transformed data {
  matrix[N, 2] design = append_col(x, treated);
  vector[N] log_y = log(y);
  vector[N] died;
  for (i in 1:N) died[i] = y[i] < end[i];
}
parameters { real a; vector[2] b; real<lower=0> k; }
model {
  vector[N] scaled = k * (log_y - a - design * b);
  a ~ normal(0, 5);
  b ~ normal(0, 2);
  k ~ gamma(2, 1);
  target += sum(died) * log(k) + dot_product(died, scaled) - sum(exp(scaled));
}
