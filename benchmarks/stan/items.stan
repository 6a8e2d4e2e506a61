data { int N; array[N] int g; array[N] int h; array[N] int y; }
parameters { real<lower=0> tau; vector[max(g)] z; real a; real<lower=0> omega; vector[max(h)] ease; }
model {
  tau ~ normal(0, 2);
  z ~ std_normal();
  a ~ normal(0, 3);
  omega ~ normal(0, 2);
  ease ~ normal(a, omega);
  y ~ bernoulli_logit((tau * z)[g] + ease[h]);
}
