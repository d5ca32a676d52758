/** The text of `widget.css`. */
declare const STYLES: string;
