data { int N; vector[N] y; }
parameters {
  real mu;
  real<lower=0> omega;
  real<lower=0, upper=1> shock;
  real<lower=0, upper=1> memory;
}
model {
  vector[N - 1] fresh = omega + shock * square(y[:N - 1] - mu);
  vector[N - 1] variance;
  variance[1] = fresh[1] + memory;
  for (t in 2:N - 1) variance[t] = fma(memory, variance[t - 1], fresh[t]);
  mu ~ std_normal();
  omega ~ std_normal();
  shock ~ beta(2, 4);
  memory ~ beta(3, 3);
  y[2:] ~ normal(mu, sqrt(variance));
}
