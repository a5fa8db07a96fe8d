// Journals in IndexedDB: numbered lines, which are only ever added.

let database;

function settled(request, event = "onsuccess") {
  return new Promise((resolve, reject) => {
    request[event] = () => resolve(request.result);
    request.onerror = request.onabort = ({ target }) => reject(target.error);
  });
}

async function lines(mode, durability) {
  if (!database) {
    const request = indexedDB.open("kforge", 1);
    request.onupgradeneeded = () => request.result.createObjectStore("lines");
    database = await settled(request);
    database.onclose = () => (database = undefined);
  }
  return database.transaction("lines", mode, { durability }).objectStore("lines");
}

// Resolves once the line is stored, and if `strict`, on disk. It fails if another tab has written
// a line of that number, so two tabs can never both go on from one state.
export async function appendLine(journal, number, text, durability = "strict") {
  const store = await lines("readwrite", durability);
  store.add(text, [journal, number]);
  await settled(store.transaction, "oncomplete");
}

export async function readLines(journal) {
  const range = IDBKeyRange.bound([journal, 0], [journal, Infinity]);
  return JSON.stringify(await settled((await lines("readonly")).getAll(range)));
}
