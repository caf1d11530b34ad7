// Opens a page with this browser's key. A browser sends cookies to every port of a host, but keeps storage apart.

{
  const { key, next } = document.currentScript.dataset;
  if (key) {
    localStorage.setItem("key", key);
    location.replace(next);
  } else {
    // Synchronous, so that the page is parsed as this very document: anchors, focus and scrolling then work as usual.
    const request = new XMLHttpRequest();
    request.open("GET", location.href, false);
    request.setRequestHeader("Erstwhile-Key", localStorage.getItem("key") ?? "none");
    request.setRequestHeader("Erstwhile-Zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
    request.send();
    history.replaceState(null, "", request.responseURL + location.hash);
    const isPage = request.getResponseHeader("Content-Type")?.startsWith("text/html");
    if (isPage) document.write(request.responseText);
    else document.documentElement.append(request.responseText);
  }
}
