// What the tests of notebooks have in common.
import type { Locator, Page } from "playwright-core";
import type { StoredNotebook } from "../src/notebook/ipynb";
import type { Scene } from "./console";

export const cellOf = (page: Page, number: number) => page.getByRole("group", { name: `Cell ${number}`, exact: true });
export const sourceOf = (page: Page, number: number) =>
  page.getByRole("textbox", { name: `Source of cell ${number}`, exact: true });
export const saved = async (scene: Scene, path = "notebook.ipynb") =>
  JSON.parse((await scene.read(path)).toString()) as StoredNotebook;

/** Types a cell, presses Shift-Enter, and returns where its outputs go. */
export async function run(page: Page, number: number, code: string): Promise<Locator> {
  await sourceOf(page, number).click();
  await page.keyboard.insertText(code);
  await page.keyboard.press("Shift+Enter");
  return cellOf(page, number).locator(".outputs");
}

export const kernelOf = (page: Page) => page.getByRole("combobox", { name: "Kernel" });
