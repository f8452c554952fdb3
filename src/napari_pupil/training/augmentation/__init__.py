"""Seeded training examples, made by posing labelled eyes and varying their appearance."""
