// One tab at a time plays for real. The browser frees the lock when that tab closes or crashes.

let release = null;

export const hasLocks = () => Boolean(navigator.locks);
export const holdsLock = () => release !== null;

export function takeLock(steal) {
  return new Promise((resolve) => {
    if (release) return resolve(true);
    const hold = (lock) => {
      resolve(lock !== null);
      return lock && new Promise((done) => (release = done));
    };
    navigator.locks.request("table", steal ? { steal } : { ifAvailable: true }, hold).catch(() => {
      release = null; // It was stolen, or never granted.
      resolve(false);
    });
  });
}

export function releaseLock() {
  release?.();
  release = null;
}
