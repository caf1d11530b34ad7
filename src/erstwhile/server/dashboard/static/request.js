// Asks the dashboard for something, with the key that `opening.js` stored and this browser's time zone.

export function request(address, options = {}) {
  const headers = {
    "Erstwhile-Key": localStorage.getItem("key") ?? "none",
    "Erstwhile-Zone": Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  return fetch(address, { ...options, headers });
}
