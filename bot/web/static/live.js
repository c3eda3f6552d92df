// Keeps a page current by fetching it again and swapping the sections that changed.

const main = document.querySelector("main");
const stale = document.getElementById("stale");

function isSelecting(section) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(section, true);
}

function isFollowingTheLog() {
  return document.getElementById("log") && scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 40;
}

function adopt(page) {
  const following = isFollowingTheLog();
  let complete = true;
  for (const fresh of page.querySelectorAll("main > section")) {
    const shown = document.getElementById(fresh.id);
    if (shown.isEqualNode(fresh)) continue;
    if (isSelecting(shown)) complete = false;
    else shown.replaceWith(fresh);
  }
  document.title = page.title;
  if (complete) main.dataset.refresh = page.querySelector("main").dataset.refresh;
  if (following) (document.getElementById("error") ?? main).scrollIntoView({ block: "end" });
}

async function refresh() {
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    if (reply.ok) adopt(new DOMParser().parseFromString(await reply.text(), "text/html"));
    stale.hidden = reply.ok;
  } catch {
    stale.hidden = false;
  }
}

async function keepCurrent() {
  while (Number(main.dataset.refresh) > 0) {
    await new Promise((wake) => setTimeout(wake, 1000 * main.dataset.refresh));
    if (!document.hidden) await refresh();
  }
}

keepCurrent();
