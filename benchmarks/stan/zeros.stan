data { int N; vector[N] x; array[N] int y; }
transformed data {
  array[N] int order = sort_indices_asc(y);
  int none = 0;
  for (i in 1:N) none += y[i] == 0;
  vector[none] x_of_zeros = x[order[:none]];
  matrix[N - none, 1] design = to_matrix(x[order[none + 1:]]);
  array[N - none] int positive = y[order[none + 1:]];
}
parameters { real a; real b; real<lower=0, upper=1> psi; }
model {
  a ~ normal(0, 3);
  b ~ normal(0, 2);
  psi ~ beta(2, 2);
  target += sum(log1p(psi * expm1(-exp(a + b * x_of_zeros)))) + (N - none) * log(psi);
  positive ~ poisson_log_glm(design, a, [b]');
}
