/** Reads a plugin's own source code, to find mistakes such as a verdict that is never returned. */

import { readFileSync } from "node:fs";
import nodeModule from "node:module";
import { dirname, resolve } from "node:path";

import type { AnyNode, Program } from "acorn";

import type { Place } from "./warnings.js";

/** A mistake. One that is `certain` stops the plugin from starting; any other is a warning. */
export interface Slip {
  place: Place;
  problem: string;
  certain: boolean;
}

const MAKERS = ["block", "cancel", "ask", "answer"];
const FLAGS = ["block", "cancel", "ask"];
const SUBSCRIBES = /\.(on|guard|observe|registerHook)$/;
const NOT_THE_TEXT = ["content", "body"]; // What other systems call a message's text.
const MAX_SOURCE_LENGTH = 500_000; // A longer file is a bundle, and mostly other people's code.

/** The slips in these files, and in those that they import by a relative path. */
export async function findSlips(files: string[]): Promise<Slip[]> {
  const slips: Slip[] = [];
  const wanted = new Set(files);
  for (const file of wanted) {
    const program = await parse(file);
    if (!program) continue;
    slips.push(...new SourceFile(file, program).slips());
    for (const statement of program.body) {
      const imported = "source" in statement ? String(statement.source?.value) : "";
      if (imported.startsWith(".")) wanted.add(resolve(dirname(file), imported));
    }
  }
  return slips;
}

/** Gives nothing for a file that is gone, or that some other tool has to compile. */
async function parse(file: string): Promise<Program | undefined> {
  const acorn = await import("acorn"); // Not at the top, since a host has no use for it.
  // Node has this function from the version at which it can run TypeScript.
  const { stripTypeScriptTypes } = nodeModule as { stripTypeScriptTypes?: (s: string) => string };
  try {
    let source = readFileSync(file, "utf8");
    if (source.length > MAX_SOURCE_LENGTH) return undefined;
    if (stripTypeScriptTypes && /\.m?ts$/.test(file)) source = stripTypeScriptTypes(source);
    return acorn.parse(source, { ecmaVersion: "latest", sourceType: "module", locations: true });
  } catch {
    return undefined;
  }
}

/** One parsed file, with the names under which it has imported the SDK. */
class SourceFile {
  readonly #nodes: AnyNode[];
  readonly #makers = new Set<string>(); // Such as "block", "stop" or "hookgate.block".
  readonly #helpers = new Set<string>(); // The file's own functions that can return a verdict.

  constructor(
    private readonly file: string,
    program: Program,
  ) {
    this.#nodes = [...descendants(program, true)];
    const declared = this.#nodes.flatMap(declaredNames);
    for (const [name, expressions] of importedMakers(program)) {
      // If the file declares the name as well, a call may mean something else.
      if (!declared.includes(name)) for (const one of expressions) this.#makers.add(one);
    }
    for (const node of this.#nodes) {
      const definition = node.type === "VariableDeclarator" ? node.init : node;
      const name = "id" in node ? nameOf(node.id) : "";
      const isUnique = name && declared.indexOf(name) === declared.lastIndexOf(name);
      if (isUnique && this.#returnedVerdicts(definition).length) this.#helpers.add(name);
    }
  }

  *slips(): Generator<Slip> {
    for (const node of this.#nodes) {
      if (node.type === "ExpressionStatement") {
        yield* this.#dropped(node.expression);
      } else if (node.type === "LabeledStatement" && FLAGS.includes(node.label.name)) {
        if (node.body.type !== "ExpressionStatement") continue;
        const problem = `these braces are a block of code: write return { ${node.label.name}: ... }`;
        yield this.#slip(node, problem, true);
      } else if (node.type === "CallExpression" && SUBSCRIBES.test(nameOf(node.callee))) {
        const [hook, handler] = node.arguments;
        const isMessageHook = hook?.type === "Literal" && String(hook.value).startsWith("message_");
        if (isMessageHook) yield* this.#misreadText(this.#definitionOf(handler));
      } else if (node.type === "CallExpression" && nameOf(node.callee).endsWith(".forEach")) {
        for (const verdict of this.#returnedVerdicts(node.arguments[0])) {
          yield this.#slip(verdict, "forEach drops this verdict: use a for...of loop", true);
        }
      }
    }
  }

  /** A handler that looks for a message's text under another name, and never under `text`. */
  *#misreadText(handler: AnyNode | null | undefined): Generator<Slip> {
    if (!handler || !isFunction(handler)) return;
    const [event] = handler.params;
    const message = event?.type === "ObjectPattern" ? "message" : `${nameOf(event)}.message`;
    const reads = [...descendants(handler, true)].filter(
      (node) => node.type === "MemberExpression",
    );
    if (reads.some((read) => nameOf(read) === `${message}.text`)) return;
    for (const key of NOT_THE_TEXT) {
      const read = reads.find((one) => nameOf(one) === `${message}.${key}`);
      if (read) yield this.#slip(read, `a message's text is message.text, not .${key}`, false);
    }
  }

  /** What this file declares under a name. Any other expression stands for itself. */
  #definitionOf(expression: AnyNode | undefined): AnyNode | null | undefined {
    if (expression?.type !== "Identifier") return expression;
    const found = this.#nodes.find((node) => "id" in node && nameOf(node.id) === expression.name);
    return found?.type === "VariableDeclarator" ? found.init : found;
  }

  *#dropped(expression: AnyNode): Generator<Slip> {
    for (const value of possibleValues(expression)) {
      const called = value.type === "CallExpression" ? nameOf(value.callee) : "";
      if (this.#isVerdict(value)) {
        yield this.#slip(value, "this verdict is dropped: put return before it", true);
      } else if (this.#helpers.has(called)) {
        yield this.#slip(value, `${called}() can return a verdict, and this line drops it`, false);
      }
    }
  }

  #returnedVerdicts(definition: AnyNode | null | undefined): AnyNode[] {
    if (!definition || !isFunction(definition)) return [];
    const { body } = definition;
    const results: AnyNode[] = body.type === "BlockStatement" ? [] : [body];
    for (const node of body.type === "BlockStatement" ? descendants(body, false) : []) {
      if (node.type === "ReturnStatement" && node.argument) results.push(node.argument);
    }
    return results.flatMap(possibleValues).filter((value) => this.#isVerdict(value));
  }

  #isVerdict(node: AnyNode): boolean {
    if (node.type === "CallExpression") return this.#makers.has(nameOf(node.callee));
    const first = node.type === "ObjectExpression" ? node.properties[0] : undefined;
    if (first?.type !== "Property" || first.value.type !== "Literal") return false;
    return FLAGS.includes(nameOf(first.key)) && first.value.value === true;
  }

  #slip(node: AnyNode, problem: string, certain: boolean): Slip {
    return { place: { file: this.file, line: node.loc?.start.line ?? 0 }, problem, certain };
  }
}

/** Each name that is imported from the SDK, with the ways in which it can make a verdict. */
function* importedMakers(program: Program): Generator<[string, string[]]> {
  for (const statement of program.body) {
    if (statement.type !== "ImportDeclaration" || statement.source.value !== "hookgate") continue;
    for (const specifier of statement.specifiers) {
      const { name } = specifier.local;
      if (specifier.type !== "ImportSpecifier") {
        yield [name, MAKERS.map((maker) => `${name}.${maker}`)];
      } else if (MAKERS.includes(nameOf(specifier.imported))) {
        yield [name, [name]];
      }
    }
  }
}

/** The variables, parameters and functions that a node declares. */
function declaredNames(node: AnyNode): string[] {
  const patterns: (AnyNode | null | undefined)[] = [];
  if ("id" in node) patterns.push(node.id);
  if ("params" in node) patterns.push(...node.params);
  if (node.type === "CatchClause") patterns.push(node.param);
  return patterns
    .flatMap((pattern) => (pattern ? [pattern, ...descendants(pattern, false)] : []))
    .flatMap((part) => (part.type === "Identifier" ? [part.name] : []));
}

/** The parts of an expression that can become its value. */
function possibleValues(node: AnyNode): AnyNode[] {
  switch (node.type) {
    case "ConditionalExpression":
      return [...possibleValues(node.consequent), ...possibleValues(node.alternate)];
    case "LogicalExpression":
      return possibleValues(node.right);
    case "AwaitExpression":
      return possibleValues(node.argument);
    default:
      return [node];
  }
}

/** The text of `name` or `owner.name`. Any other part is left empty. */
function nameOf(node: AnyNode | null | undefined): string {
  if (node?.type === "Identifier") return node.name;
  if (node?.type !== "MemberExpression" || node.computed) return "";
  return `${nameOf(node.object)}.${nameOf(node.property)}`;
}

function isFunction(node: AnyNode): node is Extract<AnyNode, { params: unknown }> {
  return "params" in node;
}

function* descendants(node: AnyNode, intoFunctions: boolean): Generator<AnyNode> {
  for (const value of Object.values(node).flat() as unknown[]) {
    if (typeof value !== "object" || value === null || !("type" in value)) continue;
    const child = value as AnyNode;
    yield child;
    if (intoFunctions || !isFunction(child)) yield* descendants(child, intoFunctions);
  }
}
