"""The mathematics: arrays in, numbers out. `docs/method.md` states what each part guarantees."""
