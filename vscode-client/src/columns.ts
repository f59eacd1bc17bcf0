/** Where code opens, so that it does not cover a page. */

import * as vscode from "vscode";

/** By default, if every column has a page in front, the active one. */
export function columnOfCode(otherwise?: vscode.ViewColumn): vscode.ViewColumn {
  const { all, activeTabGroup } = vscode.window.tabGroups;
  const hasCode = (group: vscode.TabGroup) => !(group.activeTab?.input instanceof vscode.TabInputWebview);
  return [activeTabGroup, ...all].find(hasCode)?.viewColumn ?? otherwise ?? activeTabGroup.viewColumn;
}
