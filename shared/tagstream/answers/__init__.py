"""Answer extraction: finds the few words of a question's replies that answer it.

After Wiegand, Leidner and Klakow, "Cost-Sensitive Learning in Answer Extraction". Tagging imports none of this.
"""
