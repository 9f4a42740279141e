# The five-jokes test of collapse: ask five times, and see whether the joke changes or only its setting.
# Compare the concentration with that under --set cohort.intents=none, and under --set cohort.intents=auto.
task:
  language: text
  prompt: Tell me one short joke.
evaluator: {file: evaluate.py}
model: {name: local/HuggingFaceTB/SmolLM2-360M-Instruct, temperature: 0.7, max_tokens: 120}
roles:
  planner: {max_tokens: 200, prefill: "1."}
prompts: {system: system.j2, actor: actor.j2}
cohort:
  size: 5
  attempts: 1
  memory: 0
  intents:
    pun: Make it a pun on a word with two meanings.
    knock: Make it a knock-knock joke.
    doctor: Make it a dialogue between a doctor and a patient.
    exaggeration: Make it one line of wild exaggeration about the weather.
    bar: Have an unlikely thing walk into a bar.
controller: {questions: false, polish: 0}
budget: {attempts: 5}
