import { readFile, rm, writeFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import { expect, test } from "@scratchkit/playwright";

/** Makes a backup through the page, and returns its id and its row. */
async function backUp(page: Page) {
  const reply = page.waitForResponse((r) => r.request().method() === "POST");
  await page.getByRole("button", { name: "Back up now" }).click();
  const { id } = (await (await reply).json()) as { id: string };
  await expect(page.getByRole("status")).toContainText("Backed up");
  return { id, row: page.locator(`[data-id="${id}"]`) };
}

test.beforeEach(async ({ page }) => {
  await page.goto("/");
  // Scheduled backups would move the rows.
  await page.getByLabel("Show").selectOption("manual");
});

test("a backup outlives a restart and restores the vault", async ({ page, scratch }) => {
  const note = scratch.path("vault", "welcome.md");
  const original = await readFile(note, "utf8");
  const listed = page.getByRole("list", { name: "Vault files" }).getByText("welcome.md");
  await expect(listed).toBeVisible();
  const { row } = await backUp(page);

  await rm(note);
  await scratch.restart();
  await page.reload();
  await page.getByLabel("Show").selectOption("manual");
  await expect(row).toContainText("Manual");
  await expect(listed).toBeHidden();

  await row.getByRole("button", { name: "Restore" }).click();
  await page.getByRole("button", { name: "Replace vault" }).click();
  await expect(page.getByRole("status")).toContainText("Restored");
  await expect(listed).toBeVisible();
  expect(await readFile(note, "utf8")).toBe(original);
});

test("a cancelled restore changes nothing", async ({ page, scratch }) => {
  const { row } = await backUp(page);
  const note = scratch.path("vault", "later.md");
  await writeFile(note, "written after the backup");

  await row.getByRole("button", { name: "Restore" }).click();
  await page.getByRole("button", { name: "Cancel" }).click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await backUp(page); // a restore, had one been sent, is over by now
  expect(await readFile(note, "utf8")).toBe("written after the backup");
});

test("a failed restore is reported", async ({ page }) => {
  const { id, row } = await backUp(page);
  await page.route(`**/api/backups/${id}/restore`, (route) => route.fulfill({ status: 422, json: { error: "the backup is damaged" } }));

  await row.getByRole("button", { name: "Restore" }).click();
  await page.getByRole("button", { name: "Replace vault" }).click();
  await expect(page.getByRole("alert")).toHaveText("Could not restore: the backup is damaged");
});
