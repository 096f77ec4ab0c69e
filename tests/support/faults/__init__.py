"""A seeded hospital's work through a real daemon and the real pipelines, under injected faults.

`model` is what the hospital knows, `events` what it does, `injection` what goes wrong meanwhile, and `oracle`
what must hold at the end. `run` puts them together on the `site`.
"""
