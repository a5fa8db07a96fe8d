// Making elements. Text only ever enters a page as text nodes.

export const byId = (id) => document.getElementById(id);

// element("p.note", { title: "..." }, "text", child): the attributes may be left out.
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const drawn = ["svg", "path", "polygon", "line"].includes(tag);
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag || "div");
  made.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child !== false && child != null));
  return made;
}

// Writing the same text again would drop a selection, and be read aloud twice.
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const number = (value) => value.toLocaleString("en-US");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function copyButton(what, text, label = "Copy") {
  const button = element("button.copy", { type: "button", "aria-label": `${label} ${what}`, "aria-live": "polite" }, label);
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(typeof text === "function" ? await text() : text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Not allowed";
    }
    setTimeout(() => (button.textContent = label), 1500);
  };
  return button;
}
