// What the box says, by language.

const WORDS = {
  en: {
    add: "Add a tag", suggested: "Suggested tags", because: "because of", remove: "Remove", dismiss: "Dismiss",
    added: "Added", removed: "Removed", dismissed: "Dismissed", matches: "Matching tags", alias: "for",
    legend: "A solid outline is a recommended tag, and a dashed one is less certain. × or the Delete key dismisses one.",
    none: "No suggestions yet.",
    failed: "Suggestions are not available. You can still type tags.",
    required: "Add at least one tag.",
    tooMany: (most) => `Choose at most ${most} tags.`,
    tooLong: (most) => `A tag can have at most ${most} characters.`,
    posts: (count) => `${count.toLocaleString("en")} ${count === 1 ? "post" : "posts"}`,
  },
  de: {
    add: "Tag hinzufügen", suggested: "Vorgeschlagene Tags", because: "wegen", remove: "Entfernen:", dismiss: "Verwerfen:",
    added: "Hinzugefügt:", removed: "Entfernt:", dismissed: "Verworfen:", matches: "Passende Tags", alias: "für",
    legend: "Durchgezogener Rand: empfohlen. Gestrichelt: weniger sicher. × oder die Entf-Taste verwirft einen Vorschlag.",
    none: "Noch keine Vorschläge.",
    failed: "Vorschläge sind nicht verfügbar. Tags lassen sich weiter eintippen.",
    required: "Mindestens ein Tag ist nötig.",
    tooMany: (most) => `Höchstens ${most} Tags sind erlaubt.`,
    tooLong: (most) => `Ein Tag darf höchstens ${most} Zeichen haben.`,
    posts: (count) => `${count.toLocaleString("de")} ${count === 1 ? "Beitrag" : "Beiträge"}`,
  },
};

export const wordsFor = (node) => WORDS[node.closest("[lang]")?.lang.slice(0, 2).toLowerCase()] ?? WORDS.en;
