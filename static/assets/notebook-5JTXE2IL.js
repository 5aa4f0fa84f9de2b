/*! Licences: ../licenses.txt */
import{a,b}from"./chunk-ERI2JWE3.js";import"./chunk-ZPM4PBSA.js";import"./chunk-PJP2GUR4.js";import"./chunk-77BASGYP.js";import"./chunk-ULXHYKHS.js";import"./chunk-WLOBUVIJ.js";export{a as Notebook,b as notebooks};
