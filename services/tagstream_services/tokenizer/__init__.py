"""The tokenizer finds each post's words, word classes and terms."""
