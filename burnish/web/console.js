// Keys, live pages and the planner's sliders. All text and arithmetic come from the server.
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

one("#operator").addEventListener("input", ({ target }) => {
  document.cookie = `burnish_name=${encodeURIComponent(target.value)}; path=/; max-age=31536000; samesite=strict`;
});

// A key goes by its place, so that the shortcuts work on a Korean layout too.
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea, select");
  if (event.repeat || event.isComposing) return;
  if (event.key === "Escape" && typing) {
    event.target.blur();
    if (event.target.name === "output") show("reading");
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    one("#release:not([hidden])")?.click();
  } else if (!(typing || event.ctrlKey || event.metaKey || event.altKey || one("#release:not([hidden])"))) {
    const code = /^[a-z]$/i.test(event.key) ? `Key${event.key.toUpperCase()}` : event.code;
    const control = all("[data-key]").find((each) => each.dataset.key === code && !each.hidden);
    if (!control) return;
    event.preventDefault();
    control.matches("input") ? control.focus() : control.click();
  }
});

function show(mode) {
  for (const part of all("[data-while]")) part.hidden = part.dataset.while !== mode;
  if (mode === "editing") one("textarea").focus();
}
one("#edit")?.addEventListener("click", () => show("editing"));
one("#cancel")?.addEventListener("click", () => show("reading"));

// What a reviewer typed stays in this tab until their decision is recorded, through a link or a lapsed session.
sessionStorage.removeItem(new URLSearchParams(location.search).get("after"));
const decision = one("#decision");
if (decision) {
  const { output, note } = decision.elements;
  const kept = JSON.parse(sessionStorage.getItem(decision.dataset.trace));
  if (kept) [output.value, note.value] = kept;
  if (output.value !== output.defaultValue) show("editing");
  const keep = () => sessionStorage.setItem(decision.dataset.trace, JSON.stringify([output.value, note.value]));
  for (const field of [output, note]) field.addEventListener("input", keep);
}

let sent = false; // a second press must not decide again while the next page loads
addEventListener("pageshow", () => (sent = false));
document.addEventListener("submit", (event) => {
  const form = event.target;
  const reason = form.dataset.ask && !sent ? prompt(form.dataset.ask) : "";
  if (sent || reason === null) return event.preventDefault();
  if (form.dataset.ask) form.elements.reason.value = reason;
  sent = true;
});

async function follow() {
  try {
    const answer = document.hidden ? null : await fetch(location.href, { redirect: "error" });
    if (answer?.ok) {
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
      for (const { id, open } of all("main details[id]")) fresh.querySelector(`[id="${id}"]`)?.toggleAttribute("open", open);
      one("main").replaceWith(fresh);
    }
  } catch {
    // The server may be restarting.
  }
  if (one("main[data-live]")) setTimeout(follow, 2000);
}
if (one("main[data-live]")) setTimeout(follow, 2000);

const planner = one("#planner");
let asking;

async function plan(values = {}) {
  for (const [name, value] of Object.entries(values)) {
    const slider = planner.elements[name];
    slider.max = Math.max(slider.max, value);
    slider.value = value;
  }
  for (const slider of planner.querySelectorAll("input")) {
    const shown = slider.step === "1" ? slider.value : `${+(100 * slider.value).toFixed(2)}%`;
    slider.closest("label").querySelector("output").value = shown;
  }
  asking?.abort();
  asking = new AbortController();
  try {
    const query = new URLSearchParams(new FormData(planner));
    const answer = await fetch(`/planner/outcomes?${query}`, { signal: asking.signal, redirect: "error" });
    if (!answer.ok) throw new Error(answer.statusText);
    one("#outcomes").innerHTML = await answer.text();
  } catch (error) {
    if (error.name !== "AbortError") one("#outcomes").textContent = "The server gave no answer. Reload the page.";
  }
}

if (planner) {
  planner.addEventListener("input", () => plan());
  for (const button of all("[data-preset]")) button.addEventListener("click", () => plan(JSON.parse(button.dataset.preset)));
  one("#measure")?.addEventListener("click", async () => {
    const answer = await fetch(`/planner/measured?${new URLSearchParams({ skill: one("#measured").value })}`);
    const { values, note } = await answer.json();
    one("#basis").textContent = note;
    plan(values);
  });
  plan();
}
