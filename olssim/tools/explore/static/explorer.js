// Sends each change of a control to the server, and keeps a slider and its box in step.

function send(control) {
  const { kind, name } = control.dataset;
  const value = control.type === "checkbox" ? control.checked : control.value;
  Shiny.setInputValue("change", { kind, name, value }, { priority: "event" });
}

let waiting = false;

document.addEventListener("change", ({ target }) => {
  if (target.dataset.kind) send(target);
});

document.addEventListener("input", ({ target }) => {
  for (const twin of target.closest(".entry")?.querySelectorAll("input") ?? []) {
    if (twin !== target) twin.value = target.value;
  }
  // The line follows a drag, but only as fast as the figures come back.
  if (target.type === "range" && target.dataset.kind === "line" && !waiting) {
    waiting = true;
    send(target);
  }
});

$(document).on("shiny:idle", () => { waiting = false; });

$(document).on("shiny:connected", () => {
  Shiny.addCustomMessageHandler("seed", ({ seed }) => {
    document.querySelector('[data-kind="setting"][data-name="seed"]').value = seed;
  });
});
