// @ts-check
import { expect, test } from "@scratchkit/playwright";

const seeded = 200_000;

// Each test leaves orders behind, which the next one must not see.
for (const cups of [1, 2, 3, 4]) {
  test(`orders ${cups} cups of tea`, async ({ page }) => {
    await page.goto("/");
    for (let count = seeded; ; count++) {
      await expect(page.getByRole("status")).toHaveText(`${count} orders, ${count} mailed`);
      if (count === seeded + cups) break;
      await page.getByRole("button").click();
    }
  });
}
