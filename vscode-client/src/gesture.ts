/**
 * Whatever takes the focus from someone who is typing also takes their keystrokes. An extension cannot see typing
 * in the terminal or in a box, and even a new editor group moves the focus out of the Find box. So nothing opens
 * or closes unless the user has only just asked for it. Later results wait behind a button.
 */

import * as vscode from "vscode";

const FRESH_MS = 700;

function attention(): string {
  const document = vscode.window.activeTextEditor?.document;
  return JSON.stringify([document?.uri.toString(), document?.version, vscode.window.activeTerminal?.name]);
}

/** A click or a key that gave a command. */
export class Gesture {
  private readonly at = Date.now();
  private readonly seen = attention();

  get isFresh(): boolean {
    return Date.now() - this.at < FRESH_MS && attention() === this.seen;
  }
}
