data { int N; array[N] real x; vector[N] y; }
parameters { real<lower=0> ell; real<lower=0> eta; real<lower=0> sigma; }
model {
  matrix[N, N] covariance = add_diag(gp_exp_quad_cov(x, eta, ell), square(sigma) + 1e-6);
  ell ~ gamma(4, 4);
  eta ~ normal(0, 2);
  sigma ~ std_normal();
  y ~ multi_normal_cholesky(zeros_vector(N), cholesky_decompose(covariance));
}
