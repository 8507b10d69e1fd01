// Keeps the page current, and sends the submission form.

const shown = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.innerHTML]));

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const [id, html] of shown) {
    const fresh = page.getElementById(id);
    if (fresh.innerHTML === html) continue;
    shown.set(id, fresh.innerHTML);
    const part = document.importNode(fresh, true);
    // Loaded first, so that the plots do not blink.
    await Promise.allSettled([...part.querySelectorAll("img")].map((image) => image.decode()));
    document.getElementById(id).replaceWith(part);
  }
}

async function keepCurrent() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    // A failure means that the server is restarting.
    if (!document.hidden) await refresh().catch(() => {});
  }
}

async function submit(event) {
  event.preventDefault();
  const button = event.target.querySelector("button");
  const answer = document.getElementById("answer");
  button.disabled = true;
  answer.textContent = "";
  try {
    const response = await fetch("/api/submissions", {
      method: "POST",
      headers: { Authorization: `Bearer ${document.getElementById("token").value.trim()}` },
      body: document.getElementById("archive").files[0],
    });
    const content = await response.json();
    if (response.ok) location.href = `/submissions/${content.id}`;
    else answer.textContent = content.detail;
  } catch {
    answer.textContent = "The upload failed. Check the connection, and try again.";
  }
  button.disabled = false;
}

document.getElementById("submit")?.addEventListener("submit", submit);
keepCurrent();
