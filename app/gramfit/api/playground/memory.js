// Keeps the form for as long as the tab is open, over a reload or a visit to another page.

// Two services under different prefixes share one storage.
const KEY = `gramfit playground ${new URL(".", document.baseURI).pathname}`;

// A file cannot be stored, and a copy of it would go stale.
const withoutFiles = (_, value) => (value instanceof File ? null : value);

// Returns whether it could.
export function remember(state) {
  try {
    // If this state is too large, an older one must not come back in its place.
    sessionStorage.removeItem(KEY);
    sessionStorage.setItem(KEY, JSON.stringify(state, withoutFiles));
    return true;
  } catch {
    return false;
  }
}

export function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY));
  } catch {
    return null;
  }
}
