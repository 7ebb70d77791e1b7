"""The catalog: its objects, and two back ends behind one protocol."""
