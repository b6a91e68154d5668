import { render } from "preact";
import { App } from "./App.tsx";
import { followFiles } from "./evaluation/current.ts";
import { restore } from "./workspace/keeping.ts";
import "./styles/theme.css";
import "./styles/frame.css";
import "./styles/editor.css";
import "./styles/results.css";
import "./styles/inheritance.css";
import "./styles/matrix.css";

await restore();
followFiles();
render(<App />, document.body);
