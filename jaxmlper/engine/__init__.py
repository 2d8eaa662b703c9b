"""Many runs through ground motions: on all cores, and differentiable. No physics lives here."""
