// Line drawings on a grid of 16.
const paths = {
  terminal: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  notebook: "M4 2h8.5v12H4zM2.5 5h3M2.5 8h3M2.5 11h3M8 5.5h2",
  activity: "M1.5 8h3l2-5 3 10 2-5h3",
  processes: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5h.01M5 11h.01",
  folder: "M2 3.5h4l1.5 2H14v7.5H2z",
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
  "new-file": "M4 2h5l3.5 3.5V14H4zM8.25 7v4M6.25 9h4",
  "new-folder": "M2 3.5h4l1.5 2H14v7.5H2zM8 7.5v3.5M6.25 9.25h3.5",
  settings: "M2.5 5h6M11.5 5h2M2.5 11h2M7.5 11h6M10 3.5a1.5 1.5 0 1 0 .01 0M6 9.5a1.5 1.5 0 1 0 .01 0",
  versions: "M2.75 6A5.5 5.5 0 1 1 2.5 8.5M2.25 3v3.25H5.5M8 5v3.25l2 1.25",
  tree: "M5 5.5v5M11 7.5c0 2-3 2-6 3M5 2.5a1.5 1.5 0 1 0 .01 0M5 10.5a1.5 1.5 0 1 0 .01 0M11 4.5a1.5 1.5 0 1 0 .01 0",
  plus: "M8 3v10M3 8h10",
  close: "m4 4 8 8m0-8-8 8",
  play: "M5 3v10l8-5z",
  "play-all": "M2.5 4v8L8 8zM8.5 4v8L14 8z",
  stop: "M4.5 4.5h7v7h-7z",
  restart: "M13 8a5 5 0 1 1-1.7-3.75M12 1.75v3H9",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  left: "M13 8H3M7 4 3 8l4 4",
  right: "m6 4 4 4-4 4",
  upload: "M8 10.5V2.5M5 5.5l3-3 3 3M2.5 10.5v3h11v-3",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 10.5v3h11v-3",
  edit: "m2.5 13.5.75-3L11 2.75 13.25 5 5.5 12.75z",
  link: "M7 3.5H3v9.5h9.5V9M9.5 2.5h4v4M13.5 2.5l-6 6",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  sun: "M8 5.25a2.75 2.75 0 1 0 .01 0M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.5 9.5A5.75 5.75 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
  leave: "M6.5 2.5H3v11h3.5M6.5 8h7M11 5.5 13.5 8 11 10.5",
  variables: "M5.5 2.5c-3 0-.5 5.5-3 5.5 2.5 0 0 5.5 3 5.5M10.5 2.5c3 0 .5 5.5 3 5.5-2.5 0 0 5.5-3 5.5",
  text: "M3.5 3.5h9M8 3.5V13",
  code: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  power: "M8 2v5.5M4.75 4a5.25 5.25 0 1 0 6.5 0",
  warning: "M8 2.5 14 13H2zM8 6.5v3M8 11.25h.01",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <rect width="24" height="24" rx="6" />
      <path d="m6.5 8 4 4-4 4m6.5 0h4.5" />
    </svg>
  );
}
