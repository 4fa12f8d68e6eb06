"""Checks the answers to the course's exercises. Users keep their notebooks, so an exercise keeps its name.

To add an exercise to the notebook `07_shapes.ipynb`:

1. In the notebook, end a cell with `answer = ...` and `grade("name", answer)`. Give a solution that sets
   `answer` in the next cell, in a fenced `py` block.
2. In `lessons/lesson_07_shapes.py`, write a rule under `@exercise("name", hint=...)`. It returns if the answer
   is right, and raises `Wrong` with words about the mistake if not. Every module in `lessons` is found.
   `answer_kinds` reads an answer however it was typed, and `behaviour` runs a model and compares its result.

       @exercise("packed bytes", hint="Two 4-bit numbers share a byte.")
       def packed_bytes(answer: object) -> None:
           expect(as_number(answer), 5, {9: "That is a byte for each number.", 4: "The ninth needs room too."})

3. In `tests/course/answers_07_shapes.py`, give two right answers besides the notebook's, and two likely wrong
   ones with words that the verdict must hold. Each is code, run after the exercise's cell: an expression, or
   statements that set `answer`.

       ANSWERS = {"packed bytes": Answers(right=["5", "np.array([5])"], wrong={"9": "each", "4": "ninth"})}
"""

from onnx_explorer.course.grading import grade

__all__ = ["grade"]
