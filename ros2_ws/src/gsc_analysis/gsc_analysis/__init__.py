"""Record bags, read them, analyse the gait in them and replay them."""
