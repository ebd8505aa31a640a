export enum Word {
  Draft = "draft",
  Final = "final",
}

export const hide = (text: string): string => text.replaceAll("swordfish", "***");
