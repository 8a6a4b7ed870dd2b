"""How a fault shows in a watched program. The mechanisms turn that into findings."""
