// Asks the dashboard for something, with the key that `opening.js` stored.

export function request(address, options = {}) {
  return fetch(address, { ...options, headers: { "Erstwhile-Key": localStorage.getItem("key") ?? "none" } });
}
