data { int N; array[N] int g; vector[N] x; array[N] int y; }
transformed data { matrix[N, 1] design = to_matrix(x); }
parameters { vector[4] a; real b; real<lower=0> k; }
model {
  a ~ normal(0, 3);
  b ~ normal(0, 2);
  k ~ gamma(2, 0.5);
  y ~ neg_binomial_2_log_glm(design, a[g], [b]', k);
}
