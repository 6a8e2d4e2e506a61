data { int N; array[N] int g; vector[N] x; array[N] int y; }
transformed data { matrix[N, 1] design = to_matrix(x); }
parameters { vector[2] b; real<lower=0> tau; vector[max(g)] z; }
model {
  b ~ normal(0, 5);
  tau ~ normal(0, 3);
  z ~ std_normal();
  y ~ bernoulli_logit_glm(design, (b[1] + tau * z)[g], b[2:2]);
}
