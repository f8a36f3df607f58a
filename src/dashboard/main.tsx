import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/controls.css";
import "./styles/table.css";
import "./styles/figures.css";
import "./styles/task.css";
import { render } from "preact";
import { App } from "./app.tsx";
import { resumeSession } from "./state/session.ts";

resumeSession();
render(<App />, document.getElementById("app")!);
