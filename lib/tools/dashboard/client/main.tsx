import { render } from "preact";
import { adoptToken } from "./api.ts";
import { App } from "./app.tsx";

adoptToken();
// An address that differs only in its fragment does not load the page again.
addEventListener("hashchange", () => adoptToken() && location.reload());
render(<App />, document.body.appendChild(document.createElement("div")));
