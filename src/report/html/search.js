"use strict";
// Names come from the target, so they only ever become text nodes.
const MOST_SHOWN = 25;
const MOST_OPEN = 6;
const libraries = JSON.parse(document.getElementById("libraries").textContent);
const query = document.getElementById("query");

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
const element = (tag, className, ...children) => {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
};

/** @type {(shown: unknown[], all: number) => string} */
const more = (shown, all) => (all > shown.length ? ` and ${all - shown.length} more` : "");

/** @type {(copy: {file: string, askers: string[][], allAskers: number, entries: string[], allEntries: number}) => HTMLElement} */
const describe = (copy) =>
  element("div", "copy",
    element("code", copy.file ? "" : "missing", copy.file || "not found"),
    element("p", "scope", `in ${copy.entries.join(", ")}${more(copy.entries, copy.allEntries)}`),
    element("ul", "", ...copy.askers.map(([path, how]) =>
      element("li", "", element("code", "", path), " ", element("span", "scope", how)))),
    element("p", "scope", more(copy.askers, copy.allAskers)));

/** With nothing typed, it shows the names that more than one file answers. @type {() => void} */
const show = () => {
  const wanted = query.value.trim().toLowerCase();
  const files = (copies) => copies.filter((copy) => copy.file).length;
  const found = libraries.filter(([name, copies]) => (wanted ? name.toLowerCase().includes(wanted) : files(copies) > 1));
  document.getElementById("status").textContent = wanted
    ? `${found.length} of ${libraries.length} names match${found.length > MOST_SHOWN ? `; the first ${MOST_SHOWN} are shown` : ""}.`
    : `${libraries.length} names are asked for; more than one file answers to ${found.length} of them.`;
  document.getElementById("results").replaceChildren(...found.slice(0, MOST_SHOWN).map(([name, copies]) => {
    const count = ["not found", "1 copy"][files(copies)] ?? `${files(copies)} copies`;
    const missed = files(copies) && files(copies) < copies.length ? ", not always found" : "";
    const summary = element("summary", "", element("strong", "", name), element("span", "rule", count + missed));
    return Object.assign(element("details", "finding", summary, ...copies.map(describe)), { open: Boolean(wanted) && found.length <= MOST_OPEN });
  }));
};

query.addEventListener("input", show);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== query) {
    event.preventDefault();
    query.focus();
  }
});
show();
