data { int N; vector[N] x; vector[N] w; array[N] int y; }
transformed data {
  matrix[N, 2] design = append_col(x, w);
  array[N] int level;
  for (i in 1:N) level[i] = y[i] + 1;
}
parameters { ordered[4] cuts; vector[2] b; }
model {
  cuts ~ normal(0, 3);
  b ~ normal(0, 2);
  level ~ ordered_logistic_glm(design, b, cuts);
}
