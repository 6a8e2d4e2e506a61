data { int N; vector[N] x; vector[N] y; }
parameters { real base; real most; real<lower=0> half; real<lower=0> sigma; }
model {
  base ~ normal(0, 10);
  most ~ normal(0, 20);
  half ~ lognormal(2, 1.5);
  sigma ~ normal(0, 3);
  y ~ normal(base + most * x ./ (half + x), sigma);
}
