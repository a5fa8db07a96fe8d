// A WebSocket whose messages Python can wait for. A failure is an answer of undefined.

export function openSocket(url) {
  const socket = new WebSocket(url), inbox = [];
  let wake = () => {};
  socket.onopen = socket.onclose = () => wake();
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") inbox.push(data);
    wake();
  };

  async function until(ready, seconds) {
    const timer = setTimeout(() => { socket.close(); wake(); }, 1000 * seconds);
    while (!ready() && socket.readyState < WebSocket.CLOSING) await new Promise((done) => (wake = done));
    clearTimeout(timer);
  }

  const isOpen = () => socket.readyState === WebSocket.OPEN;
  return {
    isOpen,
    opened: (seconds) => until(isOpen, seconds).then(isOpen),
    send: (text) => socket.send(text),
    receive: (seconds) => until(() => inbox.length, seconds).then(() => inbox.shift()),
    close: () => socket.close(),
  };
}
