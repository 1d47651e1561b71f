"""Speed, memory and fidelity, as ratios within one run. docs/speed.md explains them."""
