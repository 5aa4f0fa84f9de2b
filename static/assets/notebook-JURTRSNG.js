/*! Licences: ../licenses.txt */
import{a,b}from"./chunk-6W6BKA5B.js";import"./chunk-IOLCX5FP.js";import"./chunk-MXPKB56O.js";import"./chunk-ZWZY6NK5.js";import"./chunk-ETVYWTG6.js";import"./chunk-WLOBUVIJ.js";export{a as Notebook,b as notebooks};
