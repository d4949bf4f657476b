// Copy buttons, local times, busy buttons, and the drop zone for a GC log.
{
  // The Swedish locale formats dates as ISO 8601.
  const localTime = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

  const localize = (root) => {
    for (const time of root.querySelectorAll("time")) {
      time.title = time.dateTime;
      time.textContent = localTime.format(new Date(time.dateTime));
    }
  };
  localize(document);
  document.addEventListener("replaced", (event) => localize(event.target));

  document.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-copy]");
    if (!button) return;
    const text = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // The clipboard API works only on https and loopback pages.
      getSelection().selectAllChildren(text);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });

  document.addEventListener("submit", ({ submitter }) => {
    if (!submitter?.dataset.busy) return;
    const label = submitter.textContent;
    submitter.textContent = submitter.dataset.busy;
    addEventListener("pagehide", () => (submitter.textContent = label), { once: true });
  });

  const drop = document.querySelector("form.drop");
  if (drop) {
    const [error, status] = drop.querySelectorAll("[role]");
    const megabytes = (bytes) => Math.ceil(bytes / 2 ** 20);
    drop.addEventListener("submit", (event) => {
      const bytes = [...drop.log.files].reduce((sum, file) => sum + file.size, 0);
      const maxBytes = Number(drop.dataset.maxBytes);
      error.textContent = status.textContent = "";
      if (bytes <= maxBytes) return void (status.textContent = "Reading the log…");
      event.preventDefault();
      error.textContent =
        `This may have ${megabytes(maxBytes)} MB, not ${megabytes(bytes)} MB. ` +
        "Gzip it, or use `groningen gclog`.";
    });
    addEventListener("pagehide", () => (status.textContent = ""));
    document.addEventListener("dragover", (event) => {
      event.preventDefault();
      drop.classList.add("over");
    });
    document.addEventListener("dragleave", () => drop.classList.remove("over"));
    document.addEventListener("drop", (event) => {
      event.preventDefault();
      drop.classList.remove("over");
      drop.log.files = event.dataTransfer.files;
      drop.requestSubmit();
    });
  }
}
