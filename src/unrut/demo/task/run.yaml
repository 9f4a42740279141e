# Find a formula for the points in data.csv. The model proposes the form, and evaluate.py fits its parameters.
task:
  prompt: |
    Find a formula y = f(x) for measured points such as these:
    POINTS
    Write a Python function f(x, a, b, ...) that returns it, with no loops or conditions. Up to 8 parameters are fitted for you, and the score is the error on other points.
  direction: minimize

evaluator:
  file: evaluate.py
  timeout: 30

cohort:
  size: 6
  memory: 1
  intents:
    polynomial: a polynomial, such as a * x**2 + b
    exponential: an exponential curve, such as a * exp(b * x)
    power: a power law, such as a * x**b
    rational: a fraction, such as (a + b * x) / (1 + c * x)
    sigmoid: a sigmoid, such as a / (1 + exp(b - c * x))
    peak: a Gaussian peak, such as a * exp(-((x - b) / c)**2)

budget:
  attempts: 36

model:
  name: local/HuggingFaceTB/SmolLM2-360M-Instruct
  # From here on, all is help for a small model: it finishes one line, from short prompts. Delete it for a large one.
  prefill: "```python\ndef f(x, a, b, c, d):\n    return"
  stop: ["\n\n", "\n```", " #"]
  max_tokens: 80
  temperature: 0.9
controller: {questions: false}
validation: {repairs: 0}
roles:
  reflector: {prefill: "I will add", stop: [". ", "\n"], max_tokens: 16}
prompts: {system: system.j2, actor: actor.j2, reflector: reflector.j2}
