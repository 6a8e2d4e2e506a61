data { int N; array[N] int g; vector[N] x; vector[N] y; }
transformed data { matrix[N, 1] design = to_matrix(x); }
parameters { vector[2] b; real<lower=0> tau; vector[max(g)] z; real<lower=0> sigma; }
model {
  b ~ normal(0, 5);
  tau ~ normal(0, 2);
  z ~ std_normal();
  sigma ~ normal(0, 2);
  y ~ normal_id_glm(design, (b[1] + tau * z)[g], b[2:2], sigma);
}
