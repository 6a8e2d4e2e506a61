data {
  int N, K, flat;
  matrix[N, K] x;
  array[N] int y;
  real s;
}
parameters {
  real intercept;
  vector[K] w;
}
model {
  if (!flat) {
    intercept ~ normal(0, s);
    w ~ normal(0, s);
  }
  y ~ bernoulli_logit_glm(x, intercept, w);
}
