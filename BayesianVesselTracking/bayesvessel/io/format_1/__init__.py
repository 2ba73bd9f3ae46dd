"""Results as version 0.1 wrote them: a lumen and markers, from which it computed the grade on loading.

These are the rules of that version, so that its files keep their grades. Never improve them, and let them
share no code with `measures` or `anatomy`.
"""
