data {
  int N, K, flat;
  matrix[N, K] x;
  vector[N] y;
  real s, a, b;
}
parameters {
  real intercept;
  vector[K] w;
  real<lower=0> sigma;
}
model {
  if (!flat) {
    intercept ~ normal(0, s);
    w ~ normal(0, s);
    target += -(2 * a + 1) * log(sigma) - b / square(sigma);
  }
  y ~ normal_id_glm(x, intercept, w, sigma);
}
