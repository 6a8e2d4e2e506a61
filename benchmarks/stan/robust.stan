data { int N; vector[N] x; vector[N] w; vector[N] y; }
transformed data { matrix[N, 2] design = append_col(x, w); }
parameters { real a; vector[2] b; real<lower=0> nu; real<lower=0> sigma; }
model {
  a ~ normal(0, 5);
  b ~ normal(0, 5);
  nu ~ gamma(2, 0.1);
  sigma ~ normal(0, 2);
  y ~ student_t(nu, a + design * b, sigma);
}
