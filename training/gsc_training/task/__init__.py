"""The locomotion task of section 2.3, batched over robots."""
