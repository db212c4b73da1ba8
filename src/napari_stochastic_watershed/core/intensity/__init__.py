"""An image's channels in 0..1, and what can be estimated from them: noise, thresholds and sizes."""
