/** Test names, file names and prompts can hold anything. These keep them text wherever they are shown. */

/** For notifications and pickers, which turn `[a](command:b)` into a link and `$(a)` into an icon. */
export function plain(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

/** Markup that only this module can make. */
class Html {
  constructor(readonly source: string) {}
}
export type { Html };

type Part = string | number | Html | Part[];

function markup(part: Part): string {
  if (part instanceof Html) return part.source;
  if (Array.isArray(part)) return part.map(markup).join("");
  return String(part).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template whose values are escaped, unless they are themselves from such a template. */
export function html(literals: TemplateStringsArray, ...parts: Part[]): Html {
  return new Html(literals.map((literal, index) => literal + markup(parts[index] ?? "")).join(""));
}

/** A message for a page, in which what stands in backticks is code. */
export function prose(text: string): Html {
  const parts = text.split(/`([^`\n]+)`/);
  return html`${parts.map((part, index) => (index % 2 ? html`<code>${part}</code>` : part))}`;
}

/** A test's id that breaks between its parts, and not inside a name. */
export function testId(id: string): Html {
  return html`${id.split(/(?<=\/|::)/).map((part) => html`${part}<wbr />`)}`;
}

/** For what VS Code's own Markdown renderer made. The page's policy keeps it from running or loading anything. */
export function fromRenderer(source: string): Html {
  return new Html(source);
}

export function counted(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
